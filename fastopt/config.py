"""What this installation runs on."""

from _fastopt.dispatch import AVAILABLE, ISA
from _fastopt.threads import get_num_threads, has_openmp


def show_config() -> None:
    """Print the instruction set in use and the number of threads.

    Set the environment variable ``FASTOPT_ISA`` before the import to choose another set.

    Examples
    --------
    >>> fastopt.show_config()  # doctest: +ELLIPSIS
    instruction set: ...
    threads: ...
    """
    print(f"instruction set: {ISA} (available: {', '.join(AVAILABLE)})")
    print(f"threads: {get_num_threads()} ({'OpenMP' if has_openmp() else 'built without OpenMP'})")
