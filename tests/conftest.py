from hypothesis import settings

pytest_plugins = ["tests.support.quick", "tests.support.daemons", "tests.support.prerequisites"]

collect_ignore = ["upgrade"]  # It takes a minute, so `make upgrade-check` asks for it by name.

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
