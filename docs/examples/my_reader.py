"""A first attempt at a ClassAd log reader, with the mistake that most first attempts have."""


def read(path: str) -> dict[str, dict[str, dict[str, str]]]:
    ads: dict[str, dict[str, str]] = {}
    with open(path, encoding="utf-8", errors="surrogateescape", newline="\n") as log:
        for line in log:
            match line.removesuffix("\n").split(" ", 3):
                case ["101", key, *_]:
                    ads[key] = {}
                case ["102", key]:
                    del ads[key]
                case ["103", key, name, value]:
                    ads[key][name.lower()] = value
                case ["104", key, name]:
                    ads[key].pop(name.lower(), None)
                case ["105" | "106" | "107", *_]:
                    pass  # The mistake: a transaction with no 106 must be rolled back.
                case _:
                    raise ValueError(f"not a record: {line!r}")
    return {"ads": ads}
