#include "runtime/construct/construct_lease.h"

#include <pthread.h>

#include "common/base/once.h"

namespace baton {

Construct& ConstructLease::take_from_pool(TargetDevice& device) {
  const pthread_key_t on_thread_exit = made_once([] {
    static constinit pthread_key_t key{};
    pthread_key_create(&key, [](void*) {
      // In a forked child, a GPU's pool may have been locked by a thread that no longer exists.
      if (Construct* kept = std::exchange(kept_, nullptr); kept && kept->device().check_usable())
        kept->device().return_construct(*kept);
    });
    return &key;
  });
  pthread_setspecific(on_thread_exit, &device);
  return device.take_construct();
}

}  // namespace baton
