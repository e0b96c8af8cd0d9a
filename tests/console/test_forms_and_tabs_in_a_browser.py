"""What holds on every page: a form sent twice acts once, errors are plain, and no tab shows what it should not."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from senod.console.rendering import moment
from support.console import Client, centre, click, enter_password, look_again
from support.images import changed, miniature, stamp, truncated
from support.peers import send

OPERATOR = {"name": "admin", "roles": ["operator"]}


@pytest.fixture
def daemon(coordinate, pacs):
    return coordinate(destinations=[pacs.destination])


def received(daemon, image):
    send(daemon.port, image)
    daemon.clock.now += 1
    return f"/cases/{daemon.work().case()['id']}"


def send_form_unseen(daemon, page, button, times):
    """Send the button's form, several times at once, as a browser does whose answers are then lost."""
    address, fields = page.get_by_role("button", name=button, exact=True).evaluate(
        "button => [button.form.action, Object.fromEntries(new FormData(button.form, button))]"
    )
    cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
    with Client(daemon, cookies=cookies) as client, ThreadPoolExecutor(times) as pool:
        assert set(pool.map(lambda _: client.post(address, data=fields).status_code, range(times))) == {303}


def test_a_form_that_is_sent_again_acts_once_and_says_what_it_did(daemon, open_console):
    case, page = received(daemon, truncated(miniature())), open_console(daemon, **OPERATOR)
    daemon.deliver()
    page.goto(case)
    for question, answer, notice, entry in (
        ("Dismiss…", "Dismiss", "Dismissed", "Dismissed, by admin"),
        ("Withdraw…", "Withdraw and erase", "ithdrawn", "Withdrew the case, by admin"),
    ):
        click(page, question)
        send_form_unseen(daemon, page, answer, times=3)
        click(page, answer)
        expect(page.locator("body > .notice.good")).to_contain_text(notice)
        expect(page.get_by_text(entry)).to_have_count(1)


def test_the_second_half_of_a_double_click_does_not_press_the_next_pages_button(daemon, open_console):
    page = open_console(daemon, **OPERATOR)
    click(page, "Pause")
    resume = page.get_by_role("button", name="Resume")
    expect(resume).to_be_visible()
    page.wait_for_load_state()
    page.mouse.move(*centre(resume))
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.goto("/overview")
    for button, notice in (("Resume", "resumed"), ("Pause", "paused")):
        click(page, button)
        expect(page.get_by_role("status")).to_contain_text(notice)


def test_a_question_outlasts_the_session_and_every_error_has_the_menu_and_plain_words(daemon, open_console):
    case, page = received(daemon, stamp()), open_console(daemon, **OPERATOR)
    page.goto(case)
    click(page, "Withdraw…")
    question = page.get_by_role("heading", name="Withdraw this case?")
    expect(question).to_be_visible()
    page.wait_for_load_state()
    daemon.clock.now += 31 * 60
    look_again(page)
    enter_password(page, "admin")
    expect(question).to_be_visible()

    page.route("**/session", lambda route: route.abort())  # now it is the click that meets the session's end
    daemon.clock.now += 31 * 60
    click(page, "Withdraw and erase")
    enter_password(page, "admin")
    expect(question).to_be_visible()
    assert daemon.case()["state"] != "withdrawn"

    for address, words in {
        "/nothing": "No page has this address",
        f"{case}/withdraw": "This address belongs to a button",
        "/cases/0123": "There is no such case",
        "/cases?state=odd": "no usable value for “state”",
        "/review": "needs an account with the role of clinician",
    }.items():
        page.goto(address)
        expect(page.locator("main")).to_contain_text(words)
        expect(page.get_by_role("navigation", name="Main")).to_be_visible()

    page.goto("/cases")
    page.locator("main [name=csrf]").evaluate("field => field.value = 'x'.repeat(200_000)")
    click(page, "Search")
    expect(page.get_by_role("heading", name="That is too large")).to_be_visible()
    expect(page.get_by_role("navigation", name="Main")).to_be_visible()
    click(page, "Back to the page", "link")
    expect(page.get_by_role("searchbox")).to_be_visible()


def test_log_out_holds_while_the_daemon_cannot_be_reached(daemon, open_console):
    case, page = received(daemon, stamp(PatientName="Doe^Jane")), open_console(daemon, **OPERATOR)
    tabs = [page, page.context.new_page()]
    for tab in tabs:
        tab.goto(case)
    cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
    page.context.set_offline(True)
    click(page, "Log out")
    for tab in tabs:
        expect(tab.get_by_text("You are logged out")).to_be_visible()
        assert "Doe" not in tab.locator("html").inner_html()
        tab.close()

    page.context.set_offline(False)
    later = page.context.new_page()
    later.goto("/audit")
    enter_password(later, "admin")
    expect(later.get_by_role("cell", name="Logged out")).to_have_count(1)
    with Client(daemon, cookies=cookies) as client:
        assert client.get(case).status_code == 401


def test_open_tabs_stop_showing_a_patient_who_is_renamed_or_withdrawn_and_other_tabs_stay(daemon, open_console):
    other = received(daemon, stamp(PatientName="Roe^Ann", PatientID="2"))
    image = miniature(PatientName="Doe^Jnae", PatientID="1")
    case, page = received(daemon, image), open_console(daemon)
    daemon.deliver()
    tabs, bystander = [page, page.context.new_page()], page.context.new_page()
    for tab, address in zip((*tabs, bystander), (case, "/cases", other), strict=True):
        tab.goto(address)
    bystander.evaluate("window.wasKept = true")

    received(daemon, changed(image, PatientName="Doe^Jane"))
    for tab in tabs:
        look_again(tab)
        expect(tab.locator("[data-patient]", has_text="Doe, Jane")).to_be_visible()
        tab.wait_for_load_state()
    daemon.run("withdraw", case.split("/")[-1], "--yes")
    for tab in (bystander, *tabs):
        look_again(tab)
    for tab in tabs:
        expect(tab.locator("[data-patient]", has_text="Withdrawn")).to_be_visible()
        assert "Doe" not in tab.locator("html").inner_html()
    assert bystander.evaluate("window.wasKept")


def test_the_menu_names_mammograms_and_photographs_and_can_leave_the_latter_out(coordinate, open_console):
    page = open_console(coordinate(console={"photograph_pages": False}))
    expect(page.locator("header nav a")).to_have_text(["Overview", "Cases", "Mammograms", "Figures"])
    expect(page.locator("header nav [aria-current]")).to_have_text("Mammograms")
    click(page, "Overview", "link")
    expect(page.get_by_role("heading", name="Destinations")).to_be_visible()
    expect(page.get_by_text("with photographs")).to_have_count(0)


def test_the_whole_menu_is_one_line_on_a_tablet(daemon, open_console):
    page = open_console(daemon, roles=["clinician", "operator"], has_touch=True)
    for width in (768, 1024):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator("header").bounding_box()["height"] < 60


def test_names_are_found_run_together_taken_apart_and_with_umlauts_spelt_out(daemon, open_console):
    names = ("van der Berg^Anna", "Müller^Manuel", "Vandermeer^Anna", "Goessl^Eva", "Muller^Susan")
    send(daemon.port, *(stamp(SpecificCharacterSet="ISO_IR 192", PatientName=name) for name in names))
    page = open_console(daemon)
    expect(page.locator("header nav [aria-current]")).to_have_text("Photographs")
    page.goto("/cases")
    for typed, found in {
        "vanderberg": "van der Berg, Anna",
        "anna van der meer": "Vandermeer, Anna",
        "Mueller manuel": "Müller, Manuel",
        "Gößl": "Goessl, Eva",
        "mueller": "Müller, Manuel",
    }.items():
        page.get_by_role("searchbox").fill(typed)
        click(page, "Search")
        expect(page.locator("tbody [data-patient]")).to_have_text([found])


def test_a_case_tells_the_truth_of_a_resend_a_correction_and_its_withdrawals(daemon, open_console):
    image = miniature("L", "CC", PatientName="Doe^Jnae", PatientID="1")
    case, page = received(daemon, image), open_console(daemon, **OPERATOR)
    daemon.deliver().clock.now += 20 * 60
    send(daemon.port, image)
    page.reload()
    expect(page.get_by_text(f"the last came {moment(daemon.clock())}")).to_be_visible()

    received(daemon, changed(image, PatientName="Doe^Jane"))
    daemon.deliver()
    page.goto(case)
    expect(page.get_by_role("table", name="Corrections").get_by_role("row").last).to_contain_text("L CC")

    for steps, words in (
        (["Withdraw…", "Withdraw and erase"], "analysed if it comes with corrected details"),
        (["Lift the withdrawal…", "Lift the withdrawal"], "The withdrawal is lifted"),
        (["Withdraw…", "Refuse corrected copies too…", "Withdraw for good, and erase"], "The withdrawal is for good"),
    ):
        for step in steps:
            click(page, step)
        expect(page.get_by_role("heading", name="Timeline")).to_be_visible()
        daemon.work()
        page.reload()
        expect(page.locator("main")).to_contain_text(words)
        expect(page.locator("main")).not_to_contain_text("No name")
        expect(page.get_by_role("button", name="Resend")).to_have_count(0)
