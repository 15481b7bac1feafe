// Shows _adapters.py the files of PyTorch and Keras as they are imported. So steps are hooked on
// the importing thread, at the same point of every run, before the job can use the framework.
#pragma once

namespace memwhy::probe {

// Only the first call does anything. It needs the GIL, and a safe point.
void install_import_hook();

}  // namespace memwhy::probe
