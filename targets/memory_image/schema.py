"""The field numbers and fixed names of libtextclassifier's messages."""

SIGNATURE = b"Memory image $5%1#o3-1x32"

TASK_SPEC_ENTRY = "TASK-SPEC-#@"
ENTRY_PREFIX = "in-mem-model::"
NETWORK_INPUT = "language-identifier-network"
LABELS_INPUT = "language-name-id-map"

SELECTION = "selection"
SHARING = "sharing"


class Header:
    VERSION, IS_LITTLE_ENDIAN, ALIGNMENT, BLOBS = 1, 2, 3, 4
    BLOB_BYTES = 1


class DataStore:
    ENTRIES = 1
    ENTRY_NAME, ENTRY_VALUE = 1, 2
    BLOB_INDEX = 2


class Network:
    TABLES, HIDDEN, HIDDEN_BIASES, SOFTMAX, SOFTMAX_BIAS = 1, 2, 3, 4, 5
    FEATURES_PER_TABLE = 7
    TASK_SPEC = 129692954
    MODEL_OPTIONS = 150063045
    TOKEN_OPTIONS = 146230910


class ModelOptions:
    USES_SHARED_TABLES = 1


class TokenOptions:
    CONTEXT_SIZE, FEATURE_VERSION = 2, 25


class Matrix:
    ROWS, COLUMNS, FLOATS, IS_QUANTISED, BYTES, SCALES = 1, 2, 3, 4, 7, 8


class TaskSpec:
    PARAMETERS, PARAMETER_NAME, PARAMETER_VALUE = 3, 4, 5
    INPUTS, INPUT_NAME, PARTS, PART_ENTRY = 6, 1, 6, 7


class Strings:
    ELEMENTS = 1
