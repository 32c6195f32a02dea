"""What the process inside the sandbox is called to do. It keeps one schedd between calls."""

from tornlog.classadlog.jobqueue.history import Outcome
from tornlog.classadlog.jobqueue.live.schedd import Schedd
from tornlog.classadlog.jobqueue.player import Player
from tornlog.classadlog.jobqueue.script import Settings, Step

_schedd: Schedd | None = None
_player: Player | None = None


def begin(settings: Settings, seconds: float) -> None:
    global _schedd, _player
    if _schedd:
        _schedd.daemon.kill()
    _schedd = Schedd(settings, seconds)
    _player = Player(_schedd)


def take(step: Step) -> Outcome:
    assert _player is not None
    return _player.take(step)
