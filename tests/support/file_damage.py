"""What may happen to a stored file while a model is loaded."""

import os


def delete(path):
    path.unlink()


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def write_over(path):
    with path.open("r+b") as file:
        file.write(b"\1" * path.stat().st_size)


def make_unreadable(path):
    path.chmod(0)


DAMAGES = [delete, cut, write_over, make_unreadable]
