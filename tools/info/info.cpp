#include "tools/info/info.h"

#include <unistd.h>

#include "common/base/report.h"
#include "tools/bind/topology.h"
#include "tools/program/device_survey.h"
#include "tools/program/installation.h"
#include "tools/system/exit_status.h"

namespace baton::tools {
namespace {

std::string describe(const OffloadImage& image) {
  if (image.architecture.empty()) return image.kind();
  return fmt::format("{} ({})", image.kind(), image.architecture);
}

void print_images(const Carrier& carrier) {
  const int clang = carrier.file.clang_version();
  fmt::print("\n{}, built by {}\n", carrier.file.path(),
             carrier.file.is_from_amds_clang() ? "AMD's clang, which Baton does not serve"
             : clang                           ? fmt::format("clang {}", clang)
                                               : "an unnamed compiler");
  for (const OffloadImage& image : carrier.images)
    fmt::print("  image: {}, {}\n", describe(image), format_bytes(image.code.size()));
}

void print_device(std::size_t index, const DeviceInfo& device, const Result<Topology>& topology) {
  fmt::print("  {}: {}, {}, {}", index, device.name, device.architecture,
             format_bytes(device.memory_bytes));
  if (!device.pci_address.empty()) {
    const std::string nodes = topology ? topology->numa_nodes(device.pci_address) : "";
    fmt::print(", PCI {}, NUMA node {}", device.pci_address, nodes.empty() ? "unknown" : nodes);
  }
  fmt::print("\n");
}

void print_plugin(Backend& backend, std::span<const Carrier> program,
                  const Result<Topology>& topology) {
  const auto& devices = backend.discover();
  if (!devices || devices->empty()) {
    fmt::print("\nPlugin {}: {}\n", backend.name(),
               devices ? "it has no device" : devices.error().message);
    return;
  }
  fmt::print("\nPlugin {}, driver: {}\n", backend.name(), devices->front().driver);
  for (std::size_t index = 0; index < devices->size(); ++index) {
    print_device(index, (*devices)[index], topology);
    for (const Carrier& carrier : program) {
      const auto image = backend.select_image(index, carrier.images);
      fmt::print("     {}{}\n", program.size() > 1 ? carrier.file.path() + ": " : "",
                 image ? "runs the image " + describe(*image) : image.error().message);
    }
  }
}

// A file in this folder needs no ./ here, since nothing is run.
Result<LinkedProgram> inspect(const std::string& name, const Variables& variables) {
  const std::string path = access(name.c_str(), F_OK) == 0 ? name : BATON_TRY(find_program(name));
  BATON_TRY(ProgramFile::open(path));
  return LinkedProgram::inspect(path, variables);
}

}  // namespace

Result<int> print_info(const InfoOptions& options) {
  const Variables variables = BATON_TRY(variables_for_baton(options.launch));
  const auto backends = BATON_TRY(load_backends(value_of(variables, "LIBOMPTARGET_PLUGIN")));
  if (options.launch.simulate) BATON_TRY(load_simulators());
  const bool has_program = !options.program.empty();
  const LinkedProgram linked =
      has_program ? BATON_TRY(inspect(options.program, variables)) : LinkedProgram();
  const std::vector<Carrier> program = BATON_TRY(linked.carriers());
  if (has_program && program.empty())
    return fail(
        "{} and its libraries hold no device code; build it with -fopenmp and --offload-arch or "
        "-fopenmp-targets",
        options.program);

  fmt::print("Runtime: {}\n", BATON_TRY(runtime_folder()));
  for (const Carrier& carrier : program) print_images(carrier);
  const Result<Topology> topology = Topology::load();
  if (!topology) report(topology.error().message);
  for (const auto& backend : backends) print_plugin(*backend, program, topology);
  if (!has_program) return exit_status::success;

  std::fflush(stdout);
  BATON_TRY(linked.check_reaches_baton());
  const Backend& chosen = *BATON_TRY(first_usable(backends, program));
  fmt::print("\nThe program would run on {}.\n", chosen.name());
  return exit_status::success;
}

}  // namespace baton::tools
