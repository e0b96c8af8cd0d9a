-- Orthanc forwards to senod all that it stores, except senod's own results.
function OnStoredInstance(instanceId, tags, metadata, origin)
  if origin['RemoteAet'] ~= 'SENOD' then
    SendToModality(instanceId, 'senod')
  end
end
