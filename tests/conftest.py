import os

# Tests of many threads must get them on a machine of few cores too.
os.environ["WOODLOT_THREAD_LIMIT"] = "8"
