"""The compiled core of fastopt. Nothing here is public."""

import sys

from _fastopt.dispatch import KernelFinder

sys.meta_path.insert(0, KernelFinder())
