import numpy as np

from aisnav_spark.anomalies.label_counter import LabelCounter


def test_each_label_within_the_radius_counts_once():
    xyz = np.array([[0.0, 30, 0], [0, 0, 0], [0, 10, 0], [3, 4, 0], [6, 0, 0]])
    counter = LabelCounter(xyz, labels=np.array([4, 0, 0, 1, 2]))
    counts = counter.count_labels(np.zeros((4, 3)), radii_m=np.array([1.0, 5, 10, 30]))
    assert counts.tolist() == [1, 2, 3, 4]


def test_no_points_give_zero_counts():
    counter = LabelCounter(np.empty((0, 3)), np.empty(0, np.int64))
    assert counter.count_labels(np.zeros((1, 3)), np.ones(1)).tolist() == [0]
