"""Sizes past which sqlcat refuses, before memory or patience runs out."""

SMALL_ROWS = 50_000  # no limit: under this, planning a query costs more than running it

OUTPUT_COLUMNS = 5_000
MAPPING_LABELS = 5_000_000
CROSS_COLUMNS = 16
FEATURES = 5_000
FOLDS = 100
CLASSES = 100
SPEC_BYTES = 2_000_000
SPEC_DEPTH = 20
SPEC_VALUES = 200_000
EXPRESSION_DEPTH = 100
