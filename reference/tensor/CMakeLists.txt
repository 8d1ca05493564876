fuselab_module(tensor)
