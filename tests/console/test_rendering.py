from relevo.console.rendering import percent


def test_a_share_is_never_rounded_to_all_or_none():
    shares = 0, 0.00001, 0.004, 0.5, 0.996, 0.99999, 1
    assert [percent(share) for share in shares] == ["0%", "0.1%", "0.4%", "50%", "99.6%", "99.9%", "100%"]
