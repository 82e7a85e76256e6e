from hearbuild import progress


def test_time_left_leaves_out_what_came_before_the_first_report(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: clock[0])
    with progress.Stages()("Planning") as report:
        for clock[0], done in ((600, 1), (640, 41)):
            report(done, 101, f"{done} clips")
    assert capsys.readouterr().err == "Planning: 1 clips\nPlanning: 41 clips, about 0:01:00 left\n"
