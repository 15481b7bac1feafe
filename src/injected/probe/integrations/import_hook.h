// Shows _adapters.py the files of PyTorch and Keras as they are imported. So steps are hooked on
// the importing thread, at the same point of every run, before the job can use the framework.
#pragma once

namespace memwhy::probe {

// Has the interpreter install the hook at its next safe point, if that is still wanted. malloc's
// caller may hold any lock, so nothing more is done here.
void request_import_hook();

}  // namespace memwhy::probe
