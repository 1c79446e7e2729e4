"""What the words in a column's name say of its role, and what particular tools mean by theirs.

These count only where the usual names of `columns.names` leave a role unfilled.
"""

import re
from typing import Literal

from evalcli.reading.columns.names import key

Role = Literal["truth", "pred", "score"]


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# In order of rank: predicted_probability is a score, and target_pred a prediction.
WORDS: dict[Role, frozenset[str]] = {
    "score": _set(
        "prob probs proba probas probability probabilities score scores confidence yprob"
    ),
    "pred": _set(
        "pred preds predict predicted prediction predictions forecast forecasts forecasted "
        "fitted hat yhat ypred"
    ),
    "truth": _set(
        "true truth groundtruth gt actual actuals target targets label labels obs observed "
        "observation observations measured experimental gold ytrue ytest"
    ),
}
# Too common to count as one word among others (estimated_salary), but telling as a whole name.
WHOLE_NAMES: dict[Role, frozenset[str]] = {
    "truth": _set("class outcome real reference answer correctanswer expectedoutput yval yvalid"),
    "pred": _set("estimate estimated guess output response completion modeloutput modelanswer oof"),
}
VAGUE_SCORES = _set("score scores confidence")  # as in credit_score
# The truth in a software test, and the prediction in statistics.
TWO_FACED = _set("expected")
# A name with one of these is about a role's column, and is not that column: predicted_at.
KEYS = _set("id ids idx index row at timestamp date datetime ds")
ASIDES = KEYS | _set(
    "fold split step version source horizon lag error err residual resid diff correct match "
    "threshold std sd se var variance lower upper lo hi min max encoded enc"
)
# These are asides too (prediction_time, target_group), except in predicted_time or actual_rate.
QUANTITIES = _set("time year month week day hour rate count latency len length weight rank group")
ADJECTIVES = _set("predicted forecasted fitted actual observed measured")
_MARKS = _set("correct right pass passed solved success match")  # of a row that was got right
_RESPONSES = _set("response output completion generation reply")  # a language model's text
_FILLERS = _set("y is ground point value values class of")

# Tools that write the confidence in the predicted class: (labels, confidence).
PYCARET = (key("prediction_label"), key("prediction_score"))
OLD_PYCARET = ("Label", "Score")
TEXT_PIPELINE_LABEL = "label"  # Hugging Face's pipelines, beside `score`
CONFIDENCE = "confidence"
# Tools whose name for the prediction means something else elsewhere, by their name for the truth.
PRED_BESIDE = {"truth": "response"}  # mlr3
# Lists that give the class of each item in a list of scores.
CLASS_LISTS = _set("classes labels classnames classlabels labelnames")

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_ROLE_WORDS = frozenset().union(*WORDS.values())


def words(name: str) -> list[str]:
    """rfPred_v2 has the words rf, pred, v and 2."""
    return [word.casefold() for word in WORD.findall(name[:300])]


def roles_in(name: str) -> list[Role]:
    """The roles that the name has a word for, by rank."""
    found = words(name)
    return [role for role, known in WORDS.items() if not known.isdisjoint(found)]


def is_aside(name: str) -> bool:
    found = set(words(name))
    return bool(found & ASIDES or (found & QUANTITIES and not found & ADJECTIVES))


def is_key(name: str) -> bool:
    return not KEYS.isdisjoint(words(name))


def is_mark(name: str) -> bool:
    return not _MARKS.isdisjoint(words(name))


def has_model_word(name: str) -> bool:
    """Whether it is called a prediction or a score, as rf_pred is and prediction_id is not."""
    return bool({"pred", "score"}.intersection(roles_in(name))) and not is_aside(name)


def is_response(name: str) -> bool:
    """Whether it is called a model's text, as response_a is and expected_output is not."""
    found = set(words(name))
    is_truth = found & (WORDS["truth"] | WHOLE_NAMES["truth"] | TWO_FACED)
    return bool(found & _RESPONSES) and not (is_truth or is_aside(name))


def rest(name: str) -> str:
    """The name without its words for a role: 'Price' of 'Actual Price'. It may be empty."""
    kept = WORD.sub(lambda word: "\0" if word[0].casefold() in _ROLE_WORDS else word[0], name)
    return re.sub(r"(?i)[\W_]*(?:\by[\W_]*)?\0[\W_]*", "_", kept).strip("_")


def subject(name: str) -> str:
    """What a column is about, as a key that y_true_price, 'Predicted Price' and price share."""
    return "".join(word for word in words(name) if word not in _ROLE_WORDS | _FILLERS)


def unpredicted(name: str) -> str:
    """The key of a name without its words for a prediction: score, of predicted_score."""
    return "".join(word for word in words(name) if word not in WORDS["pred"])
