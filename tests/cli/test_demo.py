import shlex

from support import cli


def test_the_commands_that_the_demo_suggests_work_and_edited_surveys_survive_another_run(tmp_path):
    folder = tmp_path / "my demo"
    (folder / "surveys").mkdir(parents=True)
    assert "is not a demo" in cli("demo", "--output-dir", folder, code=3).stderr
    (folder / ".trailsift-demo").touch()
    edited = "from trailsift.surveys import rule\ncheckout_conflict = rule('Edited', network={})\n"
    (folder / "surveys" / "coffee_survey.py").write_text(edited)

    printed = cli("demo", "--output-dir", folder).stdout

    assert "**checkout_conflict** — Edited" in printed
    change_folder, *commands = printed.partition("Then try:\n")[2].splitlines()
    assert shlex.split(change_folder) == ["cd", str(folder)] and commands
    for command in commands:
        cli(*shlex.split(command, comments=True)[1:], cwd=folder, stdin="SELECT 1")
