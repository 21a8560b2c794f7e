import pytest

from aisnav_spark.spark.arrow_storage import translate_s3a_settings

SETTINGS = {
    "fs.s3a.endpoint": "http://127.0.0.1:9",
    "fs.s3a.endpoint.region": "eu-north-1",
    "fs.s3a.path.style.access": "true",
    "fs.s3a.access.key": "key",
    "fs.s3a.secret.key": "not-to-be-seen",
}


def test_endpoint_region_and_keys_are_translated_and_not_shown():
    storage = translate_s3a_settings(SETTINGS)
    assert storage.file_system.region == storage.delta_options["aws_region"] == "eu-north-1"
    assert storage.delta_options["aws_endpoint_url"] == "http://127.0.0.1:9"
    assert storage.to_delta_uri("s3a://bucket/a#b%20/lake") == "s3://bucket/a%23b%2520/lake"
    assert "not-to-be-seen" not in repr(storage)


@pytest.mark.parametrize(
    "change",
    [
        {"fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.auth.AssumedRoleCredentialProvider"},
        {"fs.s3a.encryption.algorithm": "SSE-KMS"},
        {"fs.s3a.bucket.ais.endpoint.region": "us-east-1"},
        {"hadoop.security.credential.provider.path": "jceks://file/keys.jceks"},
        {"fs.s3a.path.style.access": "false"},
    ],
)
def test_any_other_setting_leaves_the_io_to_spark(change):
    assert translate_s3a_settings(SETTINGS | change) is None
