"""What is granted or spent through one server holds on another."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from adapter.core.keys import Keys
from adapter.core.settings import Settings
from adapter.profiles.profile import Profile
from adapter.profiles.store import Profiles
from adapter.spending.budgets import Budgets
from adapter.spending.ledger import Ledger, today
from adapter.web.access import PASS_HEADER
from tests.adapter.spending.test_spending import DOLLARS, counted, usage
from tests.adapter.web.support import FORM
from tests.support.chat import Chat, bash, user
from tests.support.model import MODEL
from tests.support.postgres import query

pytestmark = pytest.mark.postgres

KEY = "the-main-key"


def test_budgets_keys_approvals_and_sign_ins_hold_across_nodes(
    start_server, engine, database_url, model, tmp_path
):
    settings = {"memory_enabled": False, "api_key": KEY, "claude_model": MODEL}
    nodes = one, two = [start_server(**settings) for _ in range(2)]

    def on_both(work):
        with ThreadPoolExecutor() as pool:
            return list(pool.map(work, nodes))

    for name, permissions in (("loop", "allow"), ("shop", "ask")):
        Profiles(engine).add(Profile(name, tmp_path, permissions))
    Budgets(Settings.model_construct(), engine, Ledger(engine)).set("profile", "loop", 0.11)
    model.respond = lambda call: counted(bash("sleep 0.5"))
    loops = on_both(lambda node: node.post([user(f"Loop at {node.url}")], model="loop"))
    assert [response.status_code for response in loops] == [402, 402]
    # The budget is for four calls. Each turn may have one more under way, and begin another.
    assert 4 <= len(model.calls) <= 7
    assert usage(two)["budgets"][0]["spent"] >= 4 * DOLLARS

    model.reset()
    model.queue(bash("echo x >> log"))
    chat = Chat(one, model="shop")
    assert "Approval needed" in chat.say("Log it")
    answers = on_both(lambda node: node.post(chat.request(user("yes")), model="shop"))
    assert any(response.is_success for response in answers)
    assert (tmp_path / "log").read_text() == "x\n"
    guest = {"Authorization": f"Bearer {Keys(engine).add('guest', chat=True)}"}
    assert on_both(lambda node: node.http.get("/v1/models", headers=guest).is_success) == [True] * 2
    Keys(engine).revoke("guest")
    assert on_both(lambda node: node.post([user("Hi")], guest).status_code) == [401, 401]

    mine = Chat(one, model="shop")
    mine.say("Begun on the first")
    opened = two.cca("sessions", "open", mine.id, "--", "-p", "Going on at the second", input="")
    assert opened.returncode == 0, opened.stderr
    assert ("user", "Begun on the first") in model.calls[-1].said

    # Behind a balancer, both have one name.
    with httpx.Client(headers={"Host": "localhost"}, trust_env=False, timeout=60) as browser:
        signed_in = browser.post(f"{one.url}/ui/sign-in", data={"key": KEY})
        browser.headers[PASS_HEADER] = signed_in.headers[PASS_HEADER]
        assert browser.get(f"{two.url}/ui/work").is_success
        browser.post(f"{two.url}/ui/sign-out", headers=FORM)
        assert browser.get(f"{one.url}/ui/work").status_code == 401

    for node in nodes:
        node.stop()
    turns = "SELECT sum(turns) FROM spending WHERE day = %s"
    assert query(database_url, turns, today()) == [(len(one.routes + two.routes),)]
