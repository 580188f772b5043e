"""Which files a source reads."""

from collector.formats import open_source


def test_a_source_lists_its_files_and_their_companions(tmp_path):
    files = {
        "day10.csv": "x,y,AP1\n1,2,-50\n",
        "day.2/a.csv": "x,y,AP1\n1,2,-50\n",
        "trn01rss.csv": "-50,-60\n",
        "trn01crd.csv": "1,2,0\n",
        "README.md": "x,y,AP1\n1,2,-50\n",
        "_SUCCESS": "",
        ".hidden.csv": "x,y,AP1\n1,2,-50\n",
        "notes.txt": "Bring a charger.\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    source = open_source(tmp_path)
    assert [path.name for path in source.parts()] == ["a.csv", "day10.csv", "trn01rss.csv"]
    assert source.files() == [*source.parts(), tmp_path / "trn01crd.csv"]
    assert {path.name for path in source.passed_over} == {"README.md", "notes.txt"}
    assert open_source(tmp_path / "trn01rss.csv").files()[1].name == "trn01crd.csv"
    assert open_source("-").files() == []
