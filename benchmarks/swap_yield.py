"""Yield of the `lite` models on a seeded list of swaps, and how well their splices hide.

    python benchmarks/swap_yield.py CORPUS CACHE [--pairs 100] [--workers 2] [--set KEY=VALUE]...

CORPUS is in VoxMM's layout. With `--pairs`, matched controls are made too, going down the list
until that many swaps have both, and the splice detector is run.
"""

import argparse
import multiprocessing
from collections import Counter
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from hearbuild import load_settings
from hearbuild.audio.clean_speech import CleanSpeech
from hearbuild.audio.io import read_span, sample_at
from hearbuild.audio.measures import median_pitch
from hearbuild.cache import Cache
from hearbuild.corpora import read_corpora
from hearbuild.models.registry import find_models
from hearbuild.planning.clips import cut_clips
from hearbuild.planning.ranking import slot_chance
from hearbuild.planning.rows import Swap
from hearbuild.planning.swaps import swappable
from hearbuild.questions.facts import ClipFacts
from hearbuild.recipes.table import LOW_VOICE_HERTZ, SHIPPED
from hearbuild.release.splice_audit import detector_auc, slot_features
from hearbuild.storage.hashing import digest
from hearbuild.synthesis.requests import SwapRequests, VoiceStretches
from hearbuild.synthesis.revoicing import make_swaps
from hearbuild.synthesis.scheduler import SynthesisSetup
from hearbuild.synthesis.splice import FITTED_STAGE, splice

LISTED, TAKES, TAKES_FOR_PAIRS = 100, 3, 2


def seeded_list(settings):
    """(request, crosses sexes, the slot's rank): alternately across and within."""
    recordings = {r.key: r for r in read_corpora(settings, need_audio=True).recordings}
    builder = SwapRequests(recordings, matched_control=True)
    found = {True: [], False: []}
    for key, recording in recordings.items():
        clean = CleanSpeech(recording)
        is_low = {
            name: median_pitch(
                VoiceStretches.of(clean.references(name, None, None)[0], recordings).read()
            )
            < LOW_VOICE_HERTZ
            for name in sorted({utterance.speaker for utterance in recording.utterances})
        }
        for clip in cut_clips(recording, settings.clips, Counter()):
            facts = ClipFacts(clip, ())
            for index in swappable(facts, clean, SHIPPED["any_participant"].as_recipe()):
                utterance = clip.utterances[index]
                # One target a slot, so that no utterance is listed twice.
                others = [name for name in is_low if name != utterance.speaker]
                target = min(others, key=lambda name: digest(settings.seed, utterance.text, name))
                swap = Swap(digest(settings.seed, utterance.text), "", index, "", "", key, target)
                crosses = is_low[target] != is_low[utterance.speaker]
                found[crosses].append(
                    (
                        builder.request_for(clip, swap),
                        crosses,
                        slot_chance(utterance, facts.language),
                    )
                )
    halves = (sorted(half, key=lambda item: item[0].swap_id) for half in found.values())
    return list(chain.from_iterable(zip(*halves, strict=False)))


def attempt(job):
    setup, request, takes = job
    return make_swaps(replace(setup, max_takes=takes).open(), [request])[0]


def share(passes):
    return f"{sum(passes)} of {len(passes)}"


def report_yield(listed, results):
    passed = [result.winner is not None for result in results]
    print(f"Passed within {TAKES} takes: {share(passed)}")
    print("  by take:", sorted(Counter(len(r.takes) for r in results if r.winner).items()))
    for label, wanted in (("across sexes", True), ("within a sex", False)):
        print(
            f"  {label}:", share([p for p, i in zip(passed, listed, strict=True) if i[1] == wanted])
        )
    liked = np.argsort([-item[2] for item in listed], kind="stable")[: len(listed) // 3]
    print(
        "  the third of the slots that the planner likes best:", share([passed[n] for n in liked])
    )
    print("  takes:", Counter(t.reason or "passed" for r in results for t in r.takes).most_common())


def report_detector(results, cache):
    features = {"untouched": [], "twin": [], "control": [], "crude": []}
    for result in results:
        request = result.request
        clip, span = read_span(request.slot.tracks, request.surroundings), request.slot.spans[0]
        start = sample_at(span.start) - sample_at(request.surroundings.start)
        slot = slice(start, start + len(request.slot.read()))
        heard = {"untouched": clip, "crude": clip.copy()}
        # The target's real speech, cut to length and dropped in with no fade or matching.
        heard["crude"][slot] = np.resize(
            request.references[0].read()[sample_at(1) :], clip[slot].shape
        )
        for name, take in (("twin", result.winner), ("control", result.control.winner)):
            heard[name] = splice(clip, cache.read_audio(FITTED_STAGE, take.fitted_key), start)
        for name, audio in heard.items():
            features[name].append(slot_features(audio, slot))
    recordings = [result.request.slot.recording for result in results]
    print(f"Detector AUC on {len(results)} swaps")
    for first, second in (("untouched", "twin"), ("control", "twin"), ("untouched", "crude")):
        auc = detector_auc(features[first], features[second], recordings)
        print(f"  {first} against {second}: {auc:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("cache", type=Path)
    parser.add_argument("--pairs", type=int, default=0)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    flags = {"corpora.voxmm": arguments.corpus, "seed": arguments.seed}
    settings = load_settings(assignments=["models=lite", "split=all", *arguments.set], flags=flags)
    setup = SynthesisSetup.of(settings, find_models(settings.models), arguments.cache)
    listed = seeded_list(settings)
    with multiprocessing.get_context("spawn").Pool(arguments.workers) as pool:
        jobs = [(setup, replace(request, control=None), TAKES) for request, *_ in listed[:LISTED]]
        report_yield(listed[:LISTED], pool.map(attempt, jobs, chunksize=1))
        if arguments.pairs:
            paired = []
            # Past the seeded list, the likeliest slots first: only the number of pairs matters.
            listed[LISTED:] = sorted(listed[LISTED:], key=lambda item: -item[2])
            for result in pool.imap(
                attempt, [(setup, item[0], TAKES_FOR_PAIRS) for item in listed]
            ):
                paired += [result] if result.winner else []
                if len(paired) == arguments.pairs:
                    break
            report_detector(paired, Cache(arguments.cache))


if __name__ == "__main__":
    main()
