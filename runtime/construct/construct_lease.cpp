#include "runtime/construct/construct_lease.h"

#include <pthread.h>

#include "common/base/once.h"

namespace baton {

// Constructs are never destroyed: another thread may still be looking at one's claim.
Construct& ConstructLease::take_from_pool(TargetDevice& device) {
  const pthread_key_t on_thread_exit = made_once([] {
    static constinit pthread_key_t key{};
    pthread_key_create(&key, [](void*) {
      // In a forked child, a GPU's pool may have been locked by a thread that no longer exists.
      if (Construct* kept = std::exchange(kept_, nullptr); kept && kept->device().check_usable())
        return_to_pool(*kept);
    });
    return &key;
  });
  pthread_setspecific(on_thread_exit, &device);

  RunnerPool& pool = device.constructs();
  if (Claim::Runner* idle = pool.take()) return static_cast<Construct&>(*idle);
  return *new Construct(device, pool.next_number());
}

}  // namespace baton
