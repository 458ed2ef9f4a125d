from browser import faults


def test_the_check_of_pages_sees_their_faults(tmp_path):
    page = tmp_path / "bad.html"
    page.write_text('<script>x</script><img src="missing.png"><p style="width: 600px">wide')
    found = faults(page)
    assert {
        "x is not defined",
        (tmp_path / "missing.png").as_uri(),
        "bad.html scrolls sideways at 360",
    } < set(found)
    assert "bad.html scrolls sideways at 1280" not in found
