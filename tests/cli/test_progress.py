from triaudit.cli.progress import StderrProgress


def test_a_log_hears_of_a_stage_once_however_many_rounds_come_back_to_it(capsys):
    with StderrProgress() as progress:
        for _ in range(200):
            progress.advance("Filtering", 5, 5)
            progress.advance("Generating", 0, 5)
            progress.advance("Generating", 5, 5)
    assert capsys.readouterr().err == "Generating: 0 of 5\n"
