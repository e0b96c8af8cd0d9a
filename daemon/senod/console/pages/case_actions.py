"""What an operator can do to a case from its page. What cannot be undone is asked about first."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Form, Response

from senod.console.rendering import person, words
from senod.console.user_request import Operator, find_case
from senod.errors import SetupError
from senod.ledger.studies.retention import NEEDS_A_PERSON
from senod.operations.orders import CaseAction, ChangedError, Order, carry_out
from senod.operations.status import Report, story_to_confirm
from senod.reasons import Hold

router = APIRouter()


@dataclass(frozen=True)
class Confirmation:
    """What the operator is asked before a grave action."""

    title: str
    consequence: str
    button: str
    is_final: bool = True
    """Whether it cannot be undone."""


_QUESTIONS: dict[CaseAction, Confirmation] = {
    "dismiss": Confirmation(
        "Dismiss this case?",
        "senod gives up on what has failed or waits in it. Results that are still undelivered are not sent. "
        "The case stops raising alerts, and its pixels are deleted when its time of retention ends.",
        "Dismiss",
    ),
    "reanalyze": Confirmation(
        "Analyse this case again?",
        "Its images are analysed under today's model and settings. New results are sent, and those that they replace "
        "are taken back from the destinations. A signed grade stays.",
        "Reanalyse",
    ),
    "keep_old": Confirmation(
        "Go back to the old header?",
        "The correction is undone. Every result that this makes wrong is taken back from the destinations.",
        "Go back",
    ),
    "withdraw": Confirmation(
        "Withdraw this case?",
        "Its images, results, grades and patient details are erased, and what was sent is taken back. "
        "The study is dropped if it comes again as it is, and analysed if it comes with corrected details.",
        "Withdraw and erase",
    ),
    "withdraw_for_good": Confirmation(
        "Withdraw this case for good?",
        "Its images, results, grades and patient details are erased, and what was sent is taken back. "
        "The study is dropped if it comes again, under any details.",
        "Withdraw for good, and erase",
    ),
    "lift_withdrawal": Confirmation(
        "Lift this withdrawal?",
        "If the study is sent again, senod analyses it and sends results. What was erased does not come back.",
        "Lift the withdrawal",
        is_final=False,
    ),
    "tick_off": Confirmation(
        "Are the wrong results gone?",
        "senod stops listing them. Check first that no destination still shows one.",
        "They are gone",
    ),
}
_DISMISSED_REVIEW = (
    "Its photographs leave the clinicians' review list with no signature, and are deleted when their time of "
    "retention ends. Nothing else in it has failed or waits."
)
_DISMISSED_NOTES = (
    "The rejection notes that still wait are not sent, so the destinations go on showing the withdrawn results until "
    "you delete them there. The case stays withdrawn, and its erasure can finish."
)
_DECISIONS = ("keep", "keep_old", "keep_new")
_NEVER_UNSEEN = (*_DECISIONS, "tick_off")
"""These are carried out only with the fingerprint of a question that was shown."""


@router.get("/cases/{case_id}/confirm/{action}")
def ask_about_action(user: Operator, case_id: str, action: CaseAction, choice: int = 0) -> Response:
    """Ask before a grave action. The question has an address, so that it outlasts a reload and a new login."""
    with user.read() as db:
        case = find_case(db, case_id)
        story, seen = story_to_confirm(db, case, user.context.settings, action)
        others = [find_case(db, other) for other in story["shares_images_with"]]
    kept = _patient_to_keep(action, choice, story)
    if (question := _confirmation(action, story, kept, is_for_good=bool(case.refuses_all))) is None:
        return user.redirect(f"/cases/{case.id}")
    shown = {"case": case, "story": story, "others": others, "kept": kept}
    return user.page("pages/case_question", **shown, action=action, question=question, seen=seen)


@router.post("/cases/{case_id}/{action}")
def act_on_case(
    user: Operator,
    case_id: str,
    action: CaseAction,
    is_confirmed: Annotated[bool, Form()] = False,
    choice: Annotated[int, Form()] = 0,
    seen: Annotated[str | None, Form()] = None,
) -> Response:
    """Carry out an action and say what came of it, or first lead to its question."""
    with user.read() as db:
        page = f"/cases/{find_case(db, case_id).id}"
    question = f"{page}/confirm/{action}" + (f"?choice={choice}" if choice else "")
    is_asked_about = action in _QUESTIONS or action in _DECISIONS
    if is_asked_about and not (is_confirmed and (seen or action not in _NEVER_UNSEEN)):
        return user.redirect(question)
    context, order = user.context, Order(action=action, case_id=case_id, choice=choice or None, seen=seen)
    try:
        answer = carry_out(order, context.ledger, context.settings, context.clock(), user.account.name)
    except ChangedError:
        notice = "Nothing was done, since the case changed while you were being asked. Look at it again."
        return user.redirect(page if action in _DECISIONS else question, notice, tone="bad")
    except SetupError as error:
        return user.redirect(page, f"Nothing was done: {error}.", tone="bad")
    summary, *details = answer.splitlines()
    if action in ("withdraw", "withdraw_for_good", "tick_off"):
        details = []  # the page itself lists the results to delete and what is left to erase, and keeps that current
    return user.redirect(page, "\n".join([f"{words(summary)}.", *details]))


def _patient_to_keep(action: CaseAction, choice: int, story: Report) -> Report | None:
    """Return the patient whom a decision would keep, if she is still one of the conflict's."""
    candidates: list[Report] = story["candidates"]
    if action in ("keep_old", "keep_new") and candidates:
        return candidates[0 if action == "keep_old" else -1]
    return next((each for each in candidates if action == "keep" and each["number"] == choice), None)


def _confirmation(action: CaseAction, story: Report, kept: Report | None, *, is_for_good: bool) -> Confirmation | None:
    """Return the action's question, or None if the action no longer applies to the case."""
    if kept:
        name = f"{person(kept['patient_name']) or 'No name'}, ID {kept['patient_id'] or 'none'}"
        consequence = f"{kept['outcome']} Every result that this makes wrong is taken back from the destinations."
        return Confirmation(f"Keep {name}?", consequence, f"Keep {name}")
    is_withdrawn = story["state"] == "withdrawn"
    applies = {
        "keep_old": story["has_earlier_header_again"],
        "withdraw": not is_withdrawn,
        "withdraw_for_good": not is_for_good,
        "lift_withdrawal": is_withdrawn,
        "tick_off": story["to_delete"],
        "dismiss": story["hold"] in NEEDS_A_PERSON,
        "reanalyze": story["images"],
    }
    if not applies.get(action):
        return None
    question = _QUESTIONS[action]
    if action == "dismiss" and is_withdrawn:
        return replace(question, consequence=_DISMISSED_NOTES)
    if action == "dismiss" and story["hold"] == Hold.REVIEW:
        return replace(question, consequence=_DISMISSED_REVIEW)
    return question
