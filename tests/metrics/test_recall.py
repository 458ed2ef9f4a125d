import numpy as np
import pytest
from sklearn.metrics import top_k_accuracy_score

from radpair.metrics.recall import count_rivals, recall


def vectors(size):
    rng = np.random.default_rng(0)
    answers = rng.normal(size=(size, 8)).astype(np.float32)
    return answers + rng.normal(size=answers.shape).astype(np.float32), answers


@pytest.mark.parametrize("k", [1, 5, 10])
@pytest.mark.parametrize("size", [30, 100])
def test_with_no_more_than_the_candidates_it_is_top_k_accuracy(size, k):
    queries, answers = vectors(size)
    found = recall(*count_rivals(queries, answers, np.arange(size)[None]), k).mean()
    assert found == pytest.approx(top_k_accuracy_score(range(size), queries @ answers.T, k=k))


def test_with_more_it_is_the_mean_over_draws_of_99_others():
    (queries, answers), rng, hits = vectors(700), np.random.default_rng(1), []
    for query, scores in enumerate(queries @ answers.T):
        others = np.delete(scores, query)
        hits += [(rng.choice(others, 99, replace=False) >= scores[query]).sum() < 10 for _ in range(20)]
    found = recall(*count_rivals(queries, answers, np.arange(700)[None]), 10).mean()
    assert found == pytest.approx(np.mean(hits), abs=0.006)


def test_a_twin_is_no_rival_and_a_tie_is_a_miss():
    same = np.ones((4, 2), dtype=np.float32)
    ahead, rivals = count_rivals(same, same, np.array([[0, 0, 1, 2], [0, 1, 1, 2]]))
    assert ahead.tolist() == rivals.tolist() == [2, 1, 2, 3]
    assert recall(ahead, rivals, 1).tolist() == [0] * 4
    assert recall(ahead, rivals, 3).tolist() == pytest.approx([1, 1, 1, 0])
