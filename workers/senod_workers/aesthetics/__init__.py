"""Grade the aesthetic outcome of breast surgery from a photograph. Importing this loads nothing.

    photograph --finding/--> landmarks --measuring/--> measures --model--> grade --reports/--> DICOM

- `grade` grades landmarks or measures, and `assessment` a picture with its landmarks.
- A person's landmarks come from a `landmark_file` or from the console. `plausibility` refuses impossible ones, and
  `posing` turns the photograph to match.
- `spec`, `analyser` and `answer` make all this a topic that the pipeline runs.

The daemon uses `spec`, `model`, `grade` and `plausibility`, so these load no image code.
"""

__all__ = ["analyser", "answer", "assessment", "grade", "landmark_file", "model", "plausibility", "posing", "spec"]
