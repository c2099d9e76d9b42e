"""Where `parcelca` and `python -m parcelca` start."""

from parcelca.runtime.limits import fork_watchdog


def main() -> None:
    fork_watchdog()
    from parcelca import cli

    cli.main()


if __name__ == "__main__":
    main()
