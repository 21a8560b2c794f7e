from aisnav_spark.studies.sweep_trials import choose_topic_count


def test_recommendation_is_the_fewest_topics_near_the_lower_quartile_of_perplexity():
    perplexity_by_topic_count = {10: 150, 20: 104, 40: 102, 60: 100, 80: 90}
    rows = [{"K": count, "perplexity": perplexity} for count, perplexity in perplexity_by_topic_count.items()]
    assert choose_topic_count(rows) == 40
