"""A block, a setting or a signature reaches the model that the user means, or says why not."""

import json
import threading

import pytest

from guide import ModelFileNotValid
from tests.support.daemons import QUICK
from tests.support.models import answering, model, model_info
from tools.home import wait_for

KILL_SWITCH = 'enable_features = "OptimizationGuidePredictionModelKillswitch:{}/5"\n' + QUICK


def test_a_kill_switch_matches_the_models_own_version_even_in_an_old_record(daemon):
    daemon.drop("spam/1/m", model("one"))
    daemon.drop("spam/2", {"m": model("two"), "model-info.pb": model_info(version=5)})
    daemon.configure(KILL_SWITCH.format("spma"))
    status = daemon.wait_until("spam", lambda t: t.version == "2" and "spma" in "".join(t.notes))
    assert status.model_version == "5"
    assert "Did you mean spam?" in status.notes[-1]

    daemon.stop()
    for path in daemon.paths.state.glob("v1/targets/*.json"):
        hook = lambda fields: {k: v for k, v in fields.items() if k != "model_version"}  # noqa: E731
        path.write_text(json.dumps(json.loads(path.read_text(), object_hook=hook)))
    daemon.configure(KILL_SWITCH.format("spam"))

    assert answering(daemon.start()) == "one"
    assert "its own version 5 is blocked" in daemon.status("spam").problem
    assert daemon.guide("status", "--check").returncode == 0
    findings = daemon.guide("doctor").stdout.splitlines()
    assert [line for line in findings if line.startswith("ok\tspam\t") and "blocked" in line]
    daemon.drop("spam/3/m", b"broken")
    assert daemon.guide("status", "--check").returncode == 1


def test_settings_for_a_name_like_no_other_get_a_note_that_fails_no_check(home):
    home.configure("[targets.xyz]\nenabled = false\n[targets.page_topics_v2]\nenabled = false")

    built_in, stray = home.start().wait_until("language", lambda status: status.version).notes

    assert "built-in" in built_in
    assert "the target xyz, which does not exist" in stray
    assert home.guide("status", "--check").returncode == 0


def test_a_model_signed_for_one_target_serves_no_other(shared_daemon, tmp_path):
    (tmp_path / "m").write_bytes(model("signed"))
    options = ["--key", "key.pem", "--new-key", "-o", "m.crx3", "--target", "Right-Name"]
    shared_daemon.guide("model", "sign", "m", *options, cwd=tmp_path, check=True)
    signed = (tmp_path / "m.crx3").read_bytes()
    shared_daemon.drop("right_name.crx3", signed)
    shared_daemon.drop("wrong_name.crx3", signed)
    shared_daemon.drop("other_name.crx3", signed.replace(b"right_name", b"other_name"))

    assert answering(shared_daemon, "right_name") == "signed"
    with pytest.raises(ModelFileNotValid, match="signed for the target right_name"):
        answering(shared_daemon, "wrong_name")
    with pytest.raises(ModelFileNotValid, match="does not verify"):
        answering(shared_daemon, "other_name")


def test_a_config_that_never_rests_holds_up_nobody_and_never_counts_as_empty(daemon, tmp_path):
    (tmp_path / "m").write_bytes(model("m"))
    text = QUICK + "[targets.language]\nenabled = false\n[defaults.delegate_options]\nn = {}"
    daemon.configure(text.format(0))
    wait_for(lambda: daemon.status("language").state == "disabled")
    is_over, states = threading.Event(), set()

    def rewrite():
        for count in range(1 << 30):
            with daemon.paths.config.open("w") as file:
                states.add(daemon.status("language").state)
                file.write(text.format(count))
            if is_over.wait(0.001):
                return

    (writer := threading.Thread(target=rewrite)).start()
    try:
        assert daemon.guide("add", "spam", tmp_path / "m", timeout=60).returncode == 0
    finally:
        is_over.set()
        writer.join()
    assert states == {"disabled"}
