"""Making swaps: an utterance is said again in another voice, judged, and spliced into its clip.

A swap replaces one stretch of a clip, its slot. A take is one attempt to synthesise it, and a
reference is the real speech from which an engine clones the voice. One swap goes this way:

1. `next_swaps.py` picks it from the plan, as one that the release still needs.
2. `requests.py` describes it for a worker: the slot, the words and the target's references.
3. `scheduler.py` sends the request to a worker in a batch, and stops a build that is failing.
4. `revoicing.py` runs in the worker. It checks the slot, picks a reference, and asks one engine
   after another for takes until one passes.
5. `takes.py` gets each take from the cache or the engine, has `splice.py` fit it to the slot, and
   hands it to `hearbuild.gates`. The fitted take stays in the cache.
6. `take_log.py` writes each take's scores to takes.jsonl.
7. `splice.py` cross-fades the take that passed into the clip, when the release is written.

If too few swaps pass, `yields.py` says why. The scripted benchmarks use steps 3 and 5 too.
"""
