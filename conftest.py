pytest_plugins = ["tornlog.pytest_plugin"]
