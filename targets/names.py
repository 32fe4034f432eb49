"""Target names: one canonical spelling for every way of writing each."""

import re
import unicodedata

# Chromium's OptimizationTarget enum. It keeps growing, and 14 is reserved.
CHROMIUM_TARGETS = {
    0: "unknown",
    1: "painful_page_load",
    2: "language_detection",
    3: "page_topics",
    4: "segmentation_new_tab",
    5: "segmentation_share",
    6: "segmentation_voice",
    7: "model_validation",
    8: "page_entities",
    9: "notification_permission_predictions",
    10: "segmentation_dummy",
    11: "segmentation_chrome_start_android",
    12: "segmentation_query_tiles",
    13: "page_visibility",
    15: "page_topics_v2",
    16: "segmentation_chrome_low_user_engagement",
    17: "segmentation_feed_user",
    18: "contextual_page_action_price_tracking",
    19: "text_classifier",
    20: "geolocation_permission_predictions",
    21: "segmentation_shopping_user",
    22: "segmentation_chrome_start_android_v2",
    23: "segmentation_search_user",
    24: "omnibox_on_device_tail_suggest",
    25: "client_side_phishing",
    26: "omnibox_url_scoring",
    27: "segmentation_device_switcher",
    28: "segmentation_adaptive_toolbar",
    29: "segmentation_tablet_productivity_user",
    30: "client_side_phishing_image_embedder",
    31: "new_tab_page_history_clusters_module_ranking",
    32: "web_app_installation_promo",
    33: "text_embedder",
    34: "visual_search_classification",
    35: "segmentation_bottom_toolbar",
    36: "autofill_field_classification",
    37: "segmentation_ios_module_ranker",
    38: "segmentation_desktop_ntp_module",
    39: "preloading_heuristics",
    40: "text_safety",
    41: "segmentation_android_home_module_ranker",
    42: "compose",
    43: "passage_embedder",
    44: "phrase_segmentation",
    45: "segmentation_compose_promotion",
    46: "url_visit_resumption_ranker",
    47: "camera_background_segmentation",
    48: "model_execution_feature_history_search",
    49: "model_execution_feature_prompt_api",
    50: "segmentation_metrics_clustering",
    51: "model_execution_feature_summarize",
    52: "password_manager_form_classification",
    53: "notification_content_detection",
    54: "model_execution_feature_history_query_intent",
    55: "model_execution_feature_scam_detection",
    56: "model_execution_feature_permissions_ai",
    57: "experimental_embedder",
    58: "segmentation_fedcm_user",
    59: "model_execution_feature_writing_assistance_api",
    60: "geolocation_image_permission_relevance",
    61: "notification_image_permission_relevance",
    62: "model_execution_feature_proofreader_api",
    63: "segmentation_ios_default_browser_promo",
    64: "edu_classifier",
    65: "permissions_aiv4_geolocation_desktop",
    66: "permissions_aiv4_notifications_desktop",
    67: "generalized_safety",
    68: "permissions_aiv4_geolocation_android",
    69: "permissions_aiv4_notifications_android",
    70: "model_execution_feature_on_device_speech_recognition",
    71: "webrtc_neural_residual_echo_estimator",
    72: "model_execution_feature_classifier",
    73: "contextual_tasks_tab_relevance",
    74: "shopping_classifier",
    75: "model_execution_feature_on_device_speech_recognition_tiny_gemma",
    76: "contextual_tasks_multi_turn_tab_relevance",
    77: "webrtc_voice_isolation_denoiser",
}

# What the browser does with the models that desktop stores have been seen to hold or ask for.
_PURPOSES = {
    2: "tells a text's language",
    9: "predicts whether a site will be allowed to send notifications",
    13: "tells whether a page is about something sensitive",
    15: "gives a host its advertising topics",
    16: "tells whether the browser is seldom used",
    20: "predicts whether a site will be allowed to know the location",
    21: "tells whether the user shops online",
    23: "tells how much the user searches",
    24: "completes what is typed in the address bar",
    25: "spots phishing in a page's screenshot; its rules for the page itself are not run",
    26: "ranks the address bar's suggestions",
    27: "tells whether the user moves between devices",
    30: "embeds a page's screenshot, to spot phishing",
    43: "embeds passages of text, to search the history",
    45: "decides when to offer help with writing",
    46: "ranks the tabs that the user may want to go back to",
    58: "decides how to offer signing in with another site's account",
}

# Chromium's histograms and traces mostly use the name in camel case. These are the exceptions.
_HISTOGRAM_LABELS = {"notificationpermissions": CHROMIUM_TARGETS[9]}

_SPELLINGS = _HISTOGRAM_LABELS | {
    spelling: name
    for number, name in CHROMIUM_TARGETS.items()
    for spelling in (str(number), name.replace("_", ""), f"optimization_target_{name}")
}


def canonical_name(spelling: str) -> str:
    """`PageTopicsV2`, `page-topics-v2` and `15` are all `page_topics_v2`."""
    # macOS hands out decomposed file names, and keyboards type composed ones.
    name = re.sub(r"[- ]", "_", unicodedata.normalize("NFC", spelling.strip()).lower())
    return _SPELLINGS.get(name, name)


def name_for_number(number: int) -> str:
    """The target that Chromium means by `number`. One newer than our list goes by its number."""
    return CHROMIUM_TARGETS.get(number, str(number))


def is_chromium_target(name: str) -> bool:
    return name in CHROMIUM_TARGETS.values()


def purpose_of(name: str) -> str | None:
    """What Chromium uses the target for, as the rest of a sentence that begins with its name."""
    for number, purpose in _PURPOSES.items():
        if CHROMIUM_TARGETS[number] == name:
            return purpose
    return (
        "sorts users into groups by how they browse" if name.startswith("segmentation_") else None
    )
