from hypothesis import settings

pytest_plugins = ["tests.support.quick", "tests.support.daemons", "tests.support.prerequisites"]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
