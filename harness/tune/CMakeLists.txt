fuselab_module(tune USES fuselab_engine fuselab_search fuselab_table ZLIB::ZLIB)
