fuselab_module(tensor USES Threads::Threads)
