// The models are headers of this one file, because each file that includes LibTorch is slow to
// compile.
#include <stdexcept>

#include "criteo1tb.hpp"
#include "fastmri.hpp"
#include "faulty_gather.hpp"
#include "imagenet_resnet.hpp"
#include "imagenet_vit.hpp"
#include "librispeech_conformer.hpp"
#include "librispeech_deepspeech.hpp"
#include "ogbg.hpp"
#include "wmt.hpp"

namespace workloads {
namespace {

template <typename Model>
std::shared_ptr<Workload> make(const Options& options) {
  return std::make_shared<Model>(options.full_size ? Model::kFull : Model::kSmall, options.dropout);
}

}  // namespace

std::shared_ptr<Workload> make_workload(const Options& options) {
  const std::string& name = options.workload;
  if (name == "imagenet_resnet") return make<resnet::Model>(options);
  if (name == "imagenet_vit") return make<vit::Model>(options);
  if (name == "wmt") return make<wmt::Model>(options);
  if (name == "librispeech_conformer") return make<conformer::Model>(options);
  if (name == "librispeech_deepspeech") return make<deepspeech::Model>(options);
  if (name == "fastmri") return make<fastmri::Model>(options);
  if (name == "ogbg") return make<ogbg::Model>(options);
  if (name == "criteo1tb") return make<criteo::Model>(options);
  if (name == "faulty_gather") return std::make_shared<gather::Model>();
  throw std::invalid_argument(
      "call this program by the name of a workload, such as imagenet_resnet");
}

}  // namespace workloads
