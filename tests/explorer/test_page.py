"""The served page, used as a reader would use it. Each test also fails on any console error."""

import pytest

import workings
from tests.browser import Tab, chromium, serving, tab  # noqa: F401
from tests.models.tiny_checkpoints import SENTENCE, build_checkpoint, tiny_checkpoint

# ruff: noqa: F811


@pytest.fixture(scope="module")
def address():
    with serving(tiny_checkpoint("gpt2"), SENTENCE) as served:
        yield served


def value_shown(tab):
    return float(tab.texts("#working h2 b")[0].replace("−", "-"))


def test_a_click_highlights_its_operands_and_leads_back_to_the_tokens(tab, address):
    hello = workings.load("hello").trace()
    tab.open(f"{address}#model=hello&step=q")
    tab.click("[data-cell='encoder.0.attention.q[0,1,0]']")
    assert tab.page.url.endswith("cell=encoder.0.attention.q[0,1,0]")
    assert value_shown(tab) == pytest.approx(hello["q[0,1,0]"], abs=5e-5)
    read = tab.page.eval_on_selector_all(".read", "cells => cells.map(cell => cell.dataset.cell)")
    assert sorted(read) == sorted(hello.why("q[0,1,0]").operands)

    tab.page.hover("#working .number")
    assert tab.page.get_attribute(".read.lit", "data-cell") == "encoder.input[1,0]"
    tab.click("#working .number")
    tab.click(".operand .read")
    tab.click("#working p:last-child .number")
    assert tab.texts("#working h2 code") == ["encoder.ids[World]"]

    tab.page.go_back()
    tab.page.wait_for_selector("#chosen[data-cell='encoder.embedding[1,0]']")
    tab.page.reload()
    tab.page.wait_for_selector("#chosen[data-cell='encoder.embedding[1,0]']")


@pytest.mark.parametrize("model", ["#model=hello", "#model=numbers", ""])
def test_every_view_and_every_box_of_the_map(tab, address, model):
    tab.open(address + model)
    for selector in ("#tabs a", "#map a.box"):
        names = tab.page.eval_on_selector_all(selector, "links => links.map(link => link.id)")
        assert len(names) >= 5
        for name in names:
            tab.page.dispatch_event(f"#{name}", "click")
            tab.settle()
            assert tab.page.get_attribute(f"#{name}", "aria-current")
    tab.click("#own-matrix a")
    assert tab.page.locator(".operand .read").count() >= 8


def test_keyboard(tab, address):
    tab.open(f"{address}#model=hello&step=k&head=1")
    tab.press("ArrowLeft")
    assert tab.texts("h1") == ["Queries"]
    tab.page.focus("[data-cell='encoder.0.attention.q[1,0,0]']")
    for key in ("ArrowDown", "ArrowRight", "Enter", "ArrowUp", "Enter"):
        tab.press(key)
    assert tab.texts("#working h2 code") == ["encoder.0.attention.q[1,Hello,1]"]


def test_an_edit_shows_in_its_own_tab_only(tab, address):
    hello = workings.load("hello").trace()
    other = Tab(tab.page.context)
    other.open(f"{address}#model=hello&step=q")
    tab.open(f"{address}#model=hello&cell=w_q[0,0,0]")
    tab.submit("#new-value", "1/2")
    for each, trace in ((tab, hello.set({"w_q[0,0,0]": 0.5})), (other, hello)):
        each.submit("#go-to", "q[0,Hello,0]")
        assert value_shown(each) == pytest.approx(trace["q[0,0,0]"], abs=5e-5)
    assert tab.page.locator("#own-matrix .changed").count() == 2
    tab.click("#undo-all")
    assert value_shown(tab) == value_shown(other)
    assert other.errors == []


def test_a_head_stays_off_for_a_new_sentence(tab, address):
    tab.open(f"{address}#model=numbers&view=heads")
    tab.click("[id='glance-decoder.1.cross.weights-2']")
    tab.click("#head-switch")
    tab.submit("#text", "forty two")
    assert tab.texts(".ribbons .key b") == ["forty", "two", "</s>"]
    assert tab.page.locator("#map .dot.off").count() == 1
    tab.click("#tab-changes")
    assert tab.page.locator(".bar .before").count() >= 5


def test_a_window_moves_and_stays_still_under_a_click(tab, address):
    tab.open(f"{address}#model=numbers&cell=encoder.input[0,0]")
    tab.click("#later-columns")
    tab.click("[data-cell='encoder.input[2,11]']")
    assert tab.texts("#own-matrix thead th") == [str(place) for place in range(6, 12)]


def test_temperature(tab, address):
    tab.open(f"{address}#model=hello&view=prediction")
    warm = tab.texts(".share")[0]
    tab.page.focus("#temperature")
    tab.press("Home")
    tab.page.wait_for_selector("output:text('0.05')")
    assert tab.texts(".share")[0] == "100.00%" != warm
    assert "temperature=0.05" in tab.page.url


def test_pasted_numbers_are_marked_in_place(tab, address):
    tab.open(f"{address}#model=hello&step=position")
    tab.click("#check-mine")
    tab.page.fill("#mine", "0 1 0 1\n0.84 0.99 0.01 1.00")
    tab.click("#mark")
    assert tab.texts("[data-cell='encoder.position[1,1]'] .wrong") == ["✗ 0.99"]
    assert tab.page.locator(".mine.right").count() == 7


def test_a_mistake_is_shown_and_the_page_stays_usable(tab, address):
    tab.open(f"{address}#model=hello&cell=q[0,Moon,0]")
    assert "no token Moon" in tab.texts("#error")[0]
    assert tab.texts("h1") == ["Hello World"]
    tab.submit("#text", "<b>new</b> words")
    tab.click("#error a")
    assert tab.page.input_value("#model") == "toy"
    assert tab.page.locator("#error").is_hidden()
    assert "<" in "".join(tab.texts(".token-chip"))
    assert tab.page.locator(".token-chip b").count() == 0
    # Chromium logs each refusal.
    tab.errors[:] = [error for error in tab.errors if "status of 400" not in error]


def test_loading_and_a_lost_server_are_visible(tab, address):
    tab.open(f"{address}#model=hello")
    held = []
    tab.page.route("**/api/heads", lambda route: held.append(route))
    tab.page.click("#tab-heads")
    tab.page.wait_for_selector("#loading span", state="visible")
    while not held:
        tab.page.wait_for_timeout(20)
    held[0].abort()
    tab.settle()
    assert "does not answer" in tab.texts("#error")[0]
    tab.errors[:] = [error for error in tab.errors if "ERR_FAILED" not in error]


def test_language_theme_and_size(tab, address):
    def style(name):
        return tab.page.evaluate("name => getComputedStyle(document.body)[name]", name)

    tab.open(f"{address}#model=hello&step=q")
    tab.page.select_option("#language", "zh-Hant")
    tab.page.wait_for_selector("html[lang=zh-Hant]")
    assert "JhengHei" in style("fontFamily") and "YaHei" not in style("fontFamily")
    for button, name in (("#theme", "backgroundColor"), ("#projector", "fontSize")):
        before = style(name)
        tab.click(button)
        assert style(name) != before


def test_nothing_overflows_a_phone(tab, address):
    tab.page.set_viewport_size({"width": 360, "height": 740})
    for fields in ("step=cross.q", "view=alignment", "view=contributions", "view=gradients", ""):
        tab.page.goto("about:blank")
        tab.open(f"{address}#model=numbers&{fields}")
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= 360, fields


def test_the_map_of_thirty_layers_fits_the_screen(tab, tmp_path):
    build_checkpoint("gpt2", tmp_path, n_layer=30)
    with serving(tmp_path, SENTENCE) as served:
        tab.open(f"{served}#step=0.attention.weights&head=1")
        tab.click("#map-decoder-29")
        assert tab.texts("#working h2 code")[0].startswith("decoder.29.attention.weights[1,")
        assert tab.page.locator("#map svg").bounding_box()["height"] < 700
