"""Samples of one genotype under several ids, found without comparing all pairs.

The animals are sorted by each word of the panel in turn, and each is compared with the next few.
Two samples of one animal come close together unless an error or a missing call parts them among
the word's first SNPs, and each word is a new chance.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from mixspec.genomics.families import Families
from mixspec.genomics.findings import KEPT, LEFT_OUT, findings
from mixspec.genomics.panel import FEWEST_SNPS, Panel, allowances, count_differing
from mixspec.runtime.jit import helper, kernel
from mixspec.runtime.threads import in_parallel

_COMPARISONS = 1024  # for each animal, over all words

_TWINS = "They may be identical twins, but one sample used for two full sibs looks the same."
_INBRED = "Both are inbred lines, which may well be so alike."
_CONFIRMED = "This one alone agrees with its genotyped parents or offspring."
_REFUTED = "The sample belongs to an animal whose genotyped parents or offspring agree with it."
_UNDECIDED = "Nothing tells whose sample it is."


def find_duplicates(panel: Panel, animals: np.ndarray, agreement: float) -> pd.DataFrame:
    """A row for each of these animals that has a duplicate: animal, other, agreement and group."""
    allowed = allowances(panel, 1 - agreement)
    window = _COMPARISONS // panel.words.shape[1]

    def pairs_by(word: int) -> np.ndarray:
        order = animals[np.argsort(panel.words[animals, word], kind="stable")]
        partners = np.full(len(order), -1)
        _next_alike(panel.words, order, window, allowed, partners)
        return np.column_stack([order, partners])[partners >= 0]

    found = np.concatenate(in_parallel(pairs_by, range(panel.words.shape[1])))
    first, second = np.unique(np.vstack([found, found[:, ::-1]]), axis=0).T
    counts = panel.compare(first, second)
    shares = 1 - counts.differing / np.maximum(counts.compared, 1)
    pairs = pd.DataFrame({"animal": first, "other": second, "agreement": shares})
    pairs = pairs[(counts.compared >= FEWEST_SNPS) & (shares >= agreement)]

    size = len(panel.words)
    links = sp.coo_array((np.ones(len(pairs)), (pairs["animal"], pairs["other"])), (size, size))
    _, groups = connected_components(links, directed=False)
    closest = pairs.loc[pairs.groupby("animal")["agreement"].idxmax()]
    return closest.assign(group=groups[closest["animal"]])


@helper
def _are_alike(first: np.ndarray, second: np.ndarray, allowed: np.ndarray) -> bool:
    differing = 0
    for k in range(len(allowed)):
        differing += count_differing(first[k], second[k])
        if differing > allowed[k]:
            return False
    return True


@kernel
def _next_alike(
    words: np.ndarray, order: np.ndarray, window: int, allowed: np.ndarray, partners: np.ndarray
) -> None:
    for place in range(len(order)):
        for later in range(place + 1, min(len(order), place + 1 + window)):
            if _are_alike(words[order[place]], words[order[later]], allowed):
                partners[place] = order[later]
                break


def judge_duplicates(
    duplicates: pd.DataFrame,
    ids: pa.Array,
    families: Families,
    is_inbred: np.ndarray,
    is_confirmed: np.ndarray,
) -> pd.DataFrame:
    """The findings. `is_confirmed` marks the animals whose relatives vouch for their samples."""
    verdicts: dict[int, str] = {}
    for _, group in duplicates.groupby("group"):
        animals = group["animal"].to_numpy()
        are_lines = bool(is_inbred[animals].all())
        of_group = _verdicts(are_lines, families.may_be_twins(animals), is_confirmed[animals])
        verdicts.update(zip(animals, of_group, strict=True))
    reasons = [verdicts[animal] for animal in duplicates["animal"]]
    others = ids.take(duplicates["other"].to_numpy())
    shares = duplicates["agreement"]
    messages = [
        f"{share:.1%} of its calls are those of {other!r}. {reason}"
        for share, other, reason in zip(shares, others.to_pylist(), reasons, strict=True)
    ]
    actions = [KEPT if reason in (_INBRED, _CONFIRMED) else LEFT_OUT for reason in reasons]
    own_ids = ids.take(duplicates["animal"].to_numpy())
    return findings("duplicate", actions, messages, id=own_ids, value=shares, other_id=others)


def _verdicts(are_lines: bool, may_be_twins: bool, is_confirmed: np.ndarray) -> list[str]:
    """For the animals of one group."""
    if are_lines:
        return [_INBRED] * len(is_confirmed)
    if is_confirmed.sum() == 1:
        return [_CONFIRMED if confirmed else _REFUTED for confirmed in is_confirmed]
    return [_TWINS if may_be_twins else _UNDECIDED] * len(is_confirmed)
