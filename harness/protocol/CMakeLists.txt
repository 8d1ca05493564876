fuselab_module(protocol USES fuselab_tensor)
