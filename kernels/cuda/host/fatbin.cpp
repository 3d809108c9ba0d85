#include "kernels/cuda/host/fatbin.h"

// ccache:disable, because older releases of ccache do not hash the input of #embed.
alignas(16) const unsigned char slotmd_fatbin[] = {
#embed SLOTMD_FATBIN
};
