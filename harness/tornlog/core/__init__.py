"""What every suite shares: choices, cases, rules, targets and results."""
