"""Windows, output limits, effort and suggestions, and what a provider's refusal teaches."""

import re
from pathlib import Path
from typing import get_args

import anthropic._data.deprecated_models
import anthropic.types
import openai.types.shared.chat_model
import pytest

from goalgate.engine.config.settings import Settings
from goalgate.engine.models.endpoints import find_endpoint
from goalgate.engine.models.prices import has_price
from goalgate.protocol.suggestions import SUGGESTED_MODELS
from goalgate.server.demo.replies import Say, call
from support.client import RpcError
from support.paths import ROOT
from support.rig import DONE, http_error

YES, NO = {"supported": True}, {"supported": False}


def environment_for(rig, model):
    addresses = {"OPENROUTER_BASE_URL": f"{rig.model.url}/v1", "GOALGATE_MODEL": model}
    return rig.model.environment("anthropic") | addresses


def first_request(rig, model, config="", **environment):
    rig.configure(f'{config}\n[providers.gpt]\nbase_url = "{rig.model.url}/v1"\napi = "responses"\n')
    rig.model.worker += [Say("Hello.")]
    state = rig.session(**environment_for(rig, model) | environment).send("Go")["state"]
    return rig.requests()[-1], state["context"]["size"]


def test_suggested_models_are_current_in_their_providers_sdks_and_have_prices():
    current = {
        "anthropic": set(get_args(get_args(anthropic.types.Model)[0])),
        "openai": set(get_args(openai.types.shared.chat_model.ChatModel)),
    }
    notes = Path(openai.types.shared.chat_model.__file__).read_text().partition("Deprecated values:")[2]
    retired = {*anthropic._data.deprecated_models.DEPRECATED_MODELS, *re.findall(r'"([\w.-]+)"', notes)}
    assert "gpt-5" in retired
    for suggestion in (suggestion for suggestion in SUGGESTED_MODELS if suggestion.key):
        maker, name = suggestion.model.split("/")[-2:]
        name = name.replace(".", "-") if maker == "anthropic" else name
        assert name in current[maker] - retired
        assert has_price(find_endpoint("worker", Settings(model=suggestion.model), {suggestion.key: "k"}))


def test_the_docs_the_doctor_and_the_extension_name_only_suggested_models(rig):
    files = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("clients/vscode/*.json")]
    texts = [file.read_text() for file in [*files, *ROOT.glob("clients/vscode/src/*.ts")]]
    advice = rig.cli("doctor", GOALGATE_MODEL="").stdout
    named = set(re.findall(r"\b(?:anthropic|openai|openrouter|ollama)/[a-z][\w./-]*\w", "\n".join(texts)))
    assert named == {suggestion.model for suggestion in SUGGESTED_MODELS}
    assert all(suggestion.export_line() in advice for suggestion in SUGGESTED_MODELS)


@pytest.mark.parametrize(
    ("model", "config", "window", "output"),
    [
        ("anthropic/claude-sonnet-5-5", "", 1_000_000, 64_000),
        ("anthropic/claude-haiku-4-5", "", 200_000, 64_000),
        ("openai/gpt-5.4", "", 1_050_000, None),
        ("openai/unheard-of", "", 128_000, None),
        (
            "anthropic/claude-sonnet-5-5",
            'models."anthropic/claude-sonnet-5-5" = { context_window = 128000, max_output_tokens = 9000 }',
            128_000,
            9000,
        ),
    ],
)
def test_limits_come_from_model_data_and_the_users_win(own_rig, model, config, window, output):
    body, size = first_request(own_rig, model, config)
    assert (size, body.get("max_tokens")) == (window, output)


def test_anthropics_own_description_covers_a_model_that_no_table_lists(own_rig):
    efforts = {"supported": True, "low": YES, "medium": YES, "high": YES, "xhigh": None, "max": NO}
    thinking = {"supported": True, "types": {"adaptive": YES, "enabled": NO, "disabled": NO}}
    abilities = {"effort": efforts, "thinking": thinking, "image_input": YES}
    own_rig.model.description = {
        "max_input_tokens": 700_000,
        "max_tokens": 256_000,
        "capabilities": abilities,
    }
    body, size = first_request(own_rig, "anthropic/claude-next-9", GOALGATE_EFFORT="max")
    assert (size, body["max_tokens"], body["output_config"]) == (700_000, 256_000, {"effort": "high"})


def test_the_judge_has_room_to_think(rig):
    rig.model.worker += [Say("Did it.")]
    rig.model.judge += [DONE]
    rig.session(**environment_for(rig, "anthropic/claude-sonnet-5-5")).send("/goal Fix it")
    assert rig.requests("judge")[0]["max_tokens"] == 64_000


def test_a_model_with_no_price_is_told_a_line_that_gives_it_one(own_rig):
    with pytest.raises(RpcError) as refusal:
        (client := own_rig.session()).call("goal/set", sessionId=client.session_id, text="Go", maxCost=5)
    own_rig.configure(str(refusal.value).partition("config.toml: ")[2])
    own_rig.model.worker += [Say("Did it.")]
    own_rig.model.judge += [DONE]
    goal = client.call("goal/set", sessionId=client.session_id, text="Go", maxCost=5)["state"]["goal"]
    assert (goal["status"], goal["usage"]["cost"] > 0) == ("done", True)


ADAPTIVE = {"type": "adaptive", "display": "summarized"}


@pytest.mark.parametrize(
    ("model", "effort", "expected"),
    [
        ("anthropic/claude-opus-5-5", "", {"thinking": ADAPTIVE}),
        ("anthropic/claude-opus-5-5", " XHigh", {"thinking": ADAPTIVE, "output_config": {"effort": "xhigh"}}),
        ("anthropic/claude-opus-5-5", "none", {"thinking": ADAPTIVE, "output_config": {"effort": "low"}}),
        ("anthropic/claude-haiku-4-5", "", {}),
        ("anthropic/claude-haiku-4-5", "high", {"thinking": {"type": "enabled", "budget_tokens": 16_384}}),
        ("gpt/gpt-6-sol", "", {"reasoning": {"summary": "auto"}}),
        ("gpt/gpt-6-sol", "low", {"reasoning": {"effort": "low", "summary": "auto"}}),
        ("gpt/gpt-4.1", "low", {}),
        ("openai/local", "", {}),
        ("openai/local", "medium", {"reasoning_effort": "medium"}),
        ("openrouter/qwen/coder", "high", {"reasoning": {"effort": "high"}}),
    ],
)
def test_effort_is_sent_as_each_providers_own_parameter(own_rig, model, effort, expected):
    body, _ = first_request(own_rig, model, GOALGATE_EFFORT=effort)
    names = ("thinking", "output_config", "reasoning", "reasoning_effort")
    assert {name: body[name] for name in names if name in body} == expected


def test_each_model_has_its_own_effort_and_the_flag_is_the_workers(own_rig):
    rig = own_rig
    tables = '[models."openai/scripted"]\neffort = "low"\n[models."openai/judge"]\neffort = "max"\n'
    rig.configure(f'effort = "medium"\n{tables}')
    rig.model.worker += [Say("Did it.")] * 3
    rig.model.judge += [DONE] * 3
    for flags, judge in (([], "judge"), (["--effort", "high"], "judge"), ([], "other")):
        assert rig.cli("run", "Go", *flags, GOALGATE_JUDGE_MODEL=f"openai/{judge}").returncode == 0
    efforts = [got.body["reasoning_effort"] for got in rig.model.received]
    assert efforts == ["low", "max", "high", "max", "low", "medium"]


def test_the_effort_command_sets_it_for_the_session_and_for_its_scheduled_jobs(own_rig):
    own_rig.model.worker += [Say("Hello.")] * 3
    own_rig.store_secrets()
    client = own_rig.session()
    assert client.send("/effort HIGH")["state"]["effort"] == "high"
    for text in ("Go", "/cron add 'every 1d' Look --name look", "/effort default", "Go", "/cron run look"):
        client.send(text)
    assert [body.get("reasoning_effort") for body in own_rig.requests()] == ["high", None, "high"]
    with pytest.raises(RpcError, match="'low', 'medium'"):
        client.send("/effort hard")


@pytest.mark.parametrize(
    ("model", "refusal", "field", "after"),
    [
        (
            "gpt/m",
            "Unsupported value: 'max' is not supported with this model for reasoning.effort. "
            "Supported values are: 'low', 'medium', and 'high'.",
            "reasoning",
            {"effort": "high", "summary": "auto"},
        ),
        ("openai/m", "Unrecognized request argument supplied: reasoning_effort", "reasoning_effort", None),
        (
            "gpt/m",
            "Your organization must be verified to generate reasoning summaries.",
            "reasoning",
            {"effort": "max"},
        ),
        ("anthropic/claude-x", "max_tokens: 64000 > 8192, which is the maximum allowed", "max_tokens", 8192),
        ("anthropic/claude-x", "adaptive thinking is not supported on this model", "thinking", None),
    ],
)
def test_a_refusal_that_says_how_to_ask_is_met_only_once(own_rig, model, refusal, field, after):
    own_rig.model.worker += [http_error(400, refusal)]
    for _ in range(2):
        first_request(own_rig, model, GOALGATE_EFFORT="max")
    refused, *later = (body.get(field) for body in own_rig.requests())
    assert (refused != after, later) == (True, [after, after])


def test_a_model_that_takes_tools_only_over_responses_goes_on_there(rig):
    rig.model.worker += [call("read", path="notes"), Say("Did it.")]
    rig.model.judge += [DONE]
    assert rig.session(GOALGATE_MODEL="openai/gpt-6-sol").goal("/goal Fix it")["status"] == "done"
    assert [got.api for got in rig.model.received] == ["chat", "responses", "responses", "responses"]
    rig.model.refusals.clear()
