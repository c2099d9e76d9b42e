"""Where `parcelca` and `python -m parcelca` start."""

from parcelca.runtime.limits import fork_watchdog
lazy from parcelca import cli


def main() -> None:
    fork_watchdog()
    cli.main()


if __name__ == "__main__":
    main()
