"""The bundled profiles. Code with no current record is listed as unmeasured, and fails no test."""

import pytest

from trt_codemod.codemods import RULES
from trt_codemod.core.routes import ROUTES
from trt_codemod.linter.rule_selection import compute_measured_effects, merge_worst_effects
from trt_codemod.profiles.bundled import DEFAULT_PROFILE, load_active_profiles, load_bundled_profiles
from trt_codemod.profiles.samples import is_sample_current

PROFILES = load_bundled_profiles()
MEASURED_RULES = [
    name
    for name, rule in RULES.items()
    if all(name in profile.rules and is_sample_current(rule, profile.rules[name]) for profile in PROFILES.values())
]


@pytest.mark.parametrize("profile_name", PROFILES)
def test_each_record_covers_the_routes_of_its_toolchain(profile_name):
    profile = PROFILES[profile_name]
    for name, measured in profile.rules.items():
        assert list(measured.before) == profile.routes, name
        for variant in measured.fix_variants:
            assert {route for route in variant.routes if route in profile.routes} <= variant.after.keys(), name


@pytest.mark.parametrize("name", MEASURED_RULES)
def test_a_rule_declares_the_worst_effects_that_any_toolchain_showed(name):
    measured = [profile.rules[name] for profile in load_active_profiles(DEFAULT_PROFILE).values()]
    assert RULES[name].effects == merge_worst_effects(
        compute_measured_effects(RULES[name], measurement) for measurement in measured
    )


def test_every_route_was_measured_on_some_toolchain():
    assert {route for profile in PROFILES.values() for route in profile.routes} == set(ROUTES)


@pytest.mark.parametrize("profile_name", PROFILES)
def test_a_profile_is_named_after_its_release_and_has_no_other_rules(profile_name):
    assert PROFILES[profile_name].toolchain.torch_tensorrt.startswith(f"{profile_name}.")
    assert PROFILES[profile_name].rules.keys() <= RULES.keys()
