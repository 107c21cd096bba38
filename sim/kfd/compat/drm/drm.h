// linux/kfd_ioctl.h includes libdrm's header, but needs only the integer types from it.
#pragma once

#include <linux/types.h>
