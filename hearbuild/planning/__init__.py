"""From transcripts to rows: clips, their questions, and the swaps that change the answers.

Planning makes no audio. Start at `planner.make_plan`, which decides what could be built:

1. `clips.py` cuts each recording into clips, and finds samples of its voices.
2. `swaps.py` finds the utterances that can be re-voiced, and the voices that the recipes allow.
3. `ranking.py` ranks those swaps by the questions that they flip and by their chance to pass the
   gates, and puts their takes in one queue.

`selection.choose_rows` then turns the plan into rows. It runs again as takes pass or fail, and
`selection.swaps_to_make` says which to try next:

4. `drafter.py` writes each clip's questions for the swaps in use. `distractors.py` draws sets of
   wrong options for each, and `bias.py` picks a set that gives a blind guess no edge.
5. `balance.py` drops the questions that repeat others, or that leave a task guessable.
6. `mix.py` trims the rest to the weights of the tasks and to the size asked for.
7. `released.py` keeps the rows of an earlier release, and adds to them.

`rows.py` has what these steps pass on: swaps, question groups, rows and their stored records.
`frozen.py` takes the drafter's place where `regenerate` gives old questions new twins.
"""
