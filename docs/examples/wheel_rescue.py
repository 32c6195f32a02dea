from pathlib import Path
from types import SimpleNamespace

from htcondor2.dags.rescue import parse_rescue_file_text


def read(path):
    rescue, whole_names = Path(path + ".rescue001"), SimpleNamespace(parse=lambda name: (name, 0))
    text = rescue.read_text() if rescue.exists() else ""
    return {"done": list(parse_rescue_file_text(text, whole_names))}
