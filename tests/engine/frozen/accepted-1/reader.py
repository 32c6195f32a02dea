def read(path):
    return {"ads": {}}
