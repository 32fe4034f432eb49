"""Files that other programs leave lying around, which are never part of a model."""

import re

_LEFTOVER = re.compile(
    r"""
      [.~].*                                    # git, rsync, Syncthing, Ansible, macOS, editors
    | .*~ | \#.*\#                              # editors' backups and autosaves
    | .*\.(?:tmp|temp|bak|orig|rej|sw[nop])
    | .*\.(?:part|partial|filepart|aria2|!sync) # unfinished downloads
    | .*\.(?:cr|op)?download
    | .*\.(?:dpkg|ucf)-\w+                      # package managers
    | .*\.rpm(?:new|save|orig) | .*;[0-9a-f]{8}
    | .*\.sync-conflict-.*
    | __MACOSX | Icon\r | __pycache__ | lost\+found
    | Thumbs\.db | desktop\.ini | .*:Zone\.Identifier
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


def is_leftover(name: str) -> bool:
    return _LEFTOVER.fullmatch(name) is not None
