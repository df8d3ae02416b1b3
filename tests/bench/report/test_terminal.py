import io

from rich.cells import cell_len
from rich.console import Console

from faultgraph.bench.report.terminal import print_summary


def printed(results):
    console = Console(file=io.StringIO(), width=80)
    print_summary(results, console)
    return console.file.getvalue()


def test_twelve_transfer_pairs_fit_80_columns_whole(crowded):
    text = printed(crowded)
    assert max(map(cell_len, text.splitlines())) <= 80
    assert "…" not in text
    assert all(f"{row.train_on} → {row.test_on}" in text for row in crowded.manifest.rows)
    # Twelve pairs and their mean, the summary, and the clean column beside the noise.
    assert text.count("99.2 ± 1.2") == 15


def test_labels_marks_and_causes_are_printed_as_they_are(awkward):
    text = printed(awkward)
    for part in [
        "[red]<b>x</b>|$y$",
        "50%_a&b‡",
        "failed 1/2",
        "the loss became NaN",
        "ncgcn†",
        "Optimistic",
    ]:
        assert part in text


def test_control_characters_do_not_reach_the_terminal(make_study):
    assert "\x1b" not in printed(make_study({"a\x1b[2J": 0.9}, insides=False))


def test_traps_harm_and_whatever_was_left_out_stand_beside_the_result(experiment_section):
    text = " ".join(printed(experiment_section).split())
    assert text.count("Trap in the data: Class <b> alone is clipped.") == 2
    for part in [
        "Harmed: mlp (method=dann)§",
        "no graph was seen in MyNet",
        "no ball fault",
        "* Timed while",
    ]:
        assert part in text
    assert "dead_sensor:x" in text
