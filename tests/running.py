from click.testing import CliRunner


def invoke(main, *arguments, status=0, input=None):
    """Run a command in this process, and insist on its exit status. None means any failure."""
    result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
    assert result.exit_code == status or (status is None and result.exit_code), result.output
    return result
