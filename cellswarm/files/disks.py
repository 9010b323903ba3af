"""Tells a disk of this machine from one that is shared over a network."""

from pathlib import Path

import psutil

# Any other kind is taken to be shared, such as NFS, SMB, Lustre, GPFS, BeeGFS, Ceph and all that comes through FUSE.
_LOCAL = {"apfs", "bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "hfs", "overlay", "ramfs", "tmpfs", "xfs", "zfs"}


def is_local(path: Path) -> bool:
    """Only there can processes share SQLite's write-ahead log, whose index is a file that each maps into memory."""
    resolved = path.resolve()
    kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    nearest = next((folder for folder in (resolved, *resolved.parents) if folder in kinds), None)
    return nearest is not None and kinds[nearest] in _LOCAL
