import pytest

from rebut_shared import speed_figures


@pytest.mark.parametrize(
    "words",
    [
        "Make search 10 times faster",
        "It is ten times as fast.",
        "A 3.5x speed-up",
        "about **40%** quicker",
        "twice as fast as before",
        "orders of magnitude faster",
        "Speeds parsing up by about 30 percent",
        "cuts latency by half",
        "It takes 20 ms instead of 2 s",
        "Throughput rises from 100 req/s to 900 req/s",
        "Speedup: 12x",
    ],
)
def test_a_figure_of_speed_is_found_and_taken_out(words):
    assert speed_figures.find(words)
    assert "(unmeasured)" in speed_figures.without(words)
    assert not speed_figures.find(speed_figures.without(words), is_about_speed=True)


@pytest.mark.parametrize(
    "words",
    [
        "Raise the time-out from 5 s to 30 s",
        "Slower clients are retried 3 times",
        "Playback works at 2x",
        "The discount is 10%",
    ],
)
def test_another_figure_is_one_only_in_a_change_that_is_about_speed(words):
    assert (speed_figures.find(words), speed_figures.without(words)) == ("", words)
    assert speed_figures.find(words, is_about_speed=True)
