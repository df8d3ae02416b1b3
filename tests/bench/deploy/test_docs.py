import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile

PAGE = (Path(__file__).parents[3] / "docs/deploy.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def test_the_walk_through(cli, capsys, tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.chdir(tmp_path)
    layout, table = blocks("text")
    rng = np.random.default_rng(0)
    for file in map(Path, layout.split()):
        time = np.arange((4 if file.parts[0] == "today" else 6) * 10240) / 12000
        tone = np.sin(2 * np.pi * (900 if "healthy" in file.parts else 2100) * time)
        signal = tone + rng.normal(0, 0.3, len(time))
        file.parent.mkdir(parents=True, exist_ok=True)
        wavfile.write(file, 12000, (signal * (0 if file.stem == "spare" else 4000)).astype(np.int16))

    commands = "".join(blocks("sh"))
    results = [cli(*shlex.split(line)[1:]) for line in commands.splitlines()]
    assert [status for status, _, _ in results] == [0] * 6
    assert "Held-out accuracy: 100.0%" in results[0][1]
    assert re.sub(r"\d%", "", results[1][1]) == re.sub(r"\d%", "", table)
    assert results[2][1].count(",worn,") == 4
    assert results[5][1].count(",unfamiliar,") == 2

    exec("\n".join(blocks("python")), {})
    listed, diagnosed, on_the_device = capsys.readouterr().out.splitlines()
    assert listed == "[('today/fan.wav', 'worn'), ('today/spare.wav', 'unfamiliar')]"
    assert diagnosed.split()[0] == on_the_device.split()[0] == "worn" and on_the_device.endswith("False")
